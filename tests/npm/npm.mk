# The npm packages of tests/npm/package.json, and the random cases that they answer.

NPM_DIR := $(BUILD)/npm
NPM_INSTALLED := $(NPM_DIR)/installed
NODE := NODE_PATH=$(abspath $(NPM_DIR))/node_modules node

$(NPM_INSTALLED): tests/npm/package.json
	@mkdir -p $(@D)
	cp $< $(@D)
	npm install --loglevel error --no-audit --no-fund --engine-strict --prefix $(@D)
	@touch $@

.PHONY: test-npm
test-npm: $(BUILD)/tests/id/test_short_vectors $(BUILD)/tests/npm/check_timed $(NPM_INSTALLED) ## compare random cases with the npm packages
	@$(NODE) tests/npm/cases.js $(NPM_DIR)
	@IDT_VECTORS=$(NPM_DIR) tests/run $(filter $(BUILD)/tests/%,$^)
