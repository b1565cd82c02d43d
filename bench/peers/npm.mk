$(BUILD)/obj/static/bench/peers/peers_npm.o: PEER_CPPFLAGS += $(NPM_PEER_CPPFLAGS)
NPM_PEER_CPPFLAGS := -DNPM_PEER='"$(abspath bench/peers/npm_peer.js)"'
LINT_CPPFLAGS += $(NPM_PEER_CPPFLAGS)
