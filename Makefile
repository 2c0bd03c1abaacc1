PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready$(ROS_DISTRO)

# An installed ROS 2 keeps some of its Python libraries among the system's. Its cv_bridge needs NumPy 1, and its
# launch_pytest an older pytest.
ifdef ROS_DISTRO
VENV_OPTIONS := --system-site-packages
PINS := 'numpy<2' 'pytest<8.4'
endif

.PHONY: demo test lint venv

demo: venv
	$(BIN)/synlf demo

test:
	scripts/with-ros python -m pytest

lint: venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

venv: $(READY)

.venv/.created$(ROS_DISTRO):
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv
	touch $@

$(READY): pyproject.toml | .venv/.created$(ROS_DISTRO)
	$(BIN)/python -m pip install --editable '.[dev]' $(PINS)
	touch $@
