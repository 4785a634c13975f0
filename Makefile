# Needs only Python 3.11 and make: where uv is missing, it is set up in .tools/.
PYTHON ?= $(firstword $(shell command -v python3.11) python3)
UV ?= $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: demo test lint install

demo: install
	$(UV) run skipwise demo $(ARGS)

test: install
	$(UV) run pytest $(ARGS)

lint: install
	$(UV) run ruff check
	$(UV) run ruff format --check
	$(UV) run pyright
	$(UV) run lint-imports

install: $(filter .tools/bin/uv,$(UV))
	$(UV) sync

# Debian's Python comes without pip and without the part of venv that installs it.
.tools/bin/uv:
	$(PYTHON) -m venv .tools && .tools/bin/python -m pip install --quiet uv \
		|| $(PYTHON) -m pip install --quiet --target .tools --upgrade uv \
		|| { echo "This Python has neither venv nor pip: install python3-venv, or uv itself." >&2; exit 1; }
