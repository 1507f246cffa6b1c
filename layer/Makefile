# `sam build` runs this from the project's root. It packs the config apart from the code, so a change compiles nothing.

# The config that the command line would use.
own := $(or $(DYNASK_CONFIG),$(wildcard dynask.toml))
export OWN_CONFIG := $(own)

.PHONY: build-Config
build-Config:
ifeq ($(own),)
	cp examples/shop.toml "$$ARTIFACTS_DIR/dynask.toml"
else
	DYNASK_DEMO= DYNASK_TABLES= cargo run --quiet -- check --offline --config "$$OWN_CONFIG"
	cp "$$OWN_CONFIG" "$$ARTIFACTS_DIR/dynask.toml"
endif
# Lambda runs the function as another user.
	chmod a+r "$$ARTIFACTS_DIR/dynask.toml"
