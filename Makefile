# Needs only Python 3.11 and make: where uv is missing, it is set up in .tools/.
PYTHON ?= $(firstword $(shell command -v python3.11) python3)
UV ?= $(or $(shell command -v uv),.tools/bin/uv)
UV_VERSION = 0.13.15

.PHONY: demo test lint install pins

demo: uv.lock
	$(UV) run --no-dev skipwise demo $(ARGS)

test: install
	$(UV) run pytest $(ARGS)

lint: install
	$(UV) run ruff check
	$(UV) run ruff format --check
	$(UV) run pyright
	$(UV) run lint-imports

install: uv.lock
	$(UV) sync

# After a change to the dependencies in pyproject.toml. To move one pin, edit its line in constraints.txt first.
pins: uv.lock
	{ echo "# The version of every dependency, for make, CI and the image. Written by make pins."; \
		$(UV) export --frozen --all-extras --no-emit-project --no-hashes --no-annotate --no-header; } > constraints.new
	mv constraints.new constraints.txt

# uv's own lock names the index that it was made from, so it is not committed: each checkout makes it from the pins.
# Of uv's project commands only `add` takes constraints, and here it adds nothing.
uv.lock: constraints.txt pyproject.toml | $(filter .tools/bin/uv,$(UV))
	rm -f $@
	$(UV) add --quiet --no-sync --constraints constraints.txt --requirements /dev/null

# Debian's Python comes without pip and without the part of venv that installs it.
.tools/bin/uv:
	$(PYTHON) -m venv .tools && .tools/bin/python -m pip install --quiet uv==$(UV_VERSION) \
		|| $(PYTHON) -m pip install --quiet --target .tools --upgrade uv==$(UV_VERSION) \
		|| { echo "This Python has neither venv nor pip: install python3-venv, or uv itself." >&2; exit 1; }
