# The peers of UUID and ULID. Debian's Go packages are sources in a GOPATH.

OKLOG_PEER := $(abspath $(BUILD))/bench/oklog_peer
GO_PACKAGES := /usr/share/gocode
OKLOG_CPPFLAGS := -DOKLOG_PEER='"$(OKLOG_PEER)"'
LINT_CPPFLAGS += $(OKLOG_CPPFLAGS)

$(BUILD)/obj/static/bench/peers/peers_uuid.o: PEER_CPPFLAGS += $(OKLOG_CPPFLAGS)
$(BUILD)/obj/static/bench/peers/peers_uuid_generic.o: PEER_CXXFLAGS := -O2 -DNDEBUG
$(BENCH_DIR)/peers/peers_uuid: | $(if $(wildcard $(GO_PACKAGES)/src/github.com/oklog/ulid),$(OKLOG_PEER))

$(OKLOG_PEER): bench/peers/oklog_peer.go
	@mkdir -p $(@D)
	GO111MODULE=off GOPATH=$(GO_PACKAGES) GOCACHE=$(abspath $(BUILD))/go-cache go build -o $@ $<
