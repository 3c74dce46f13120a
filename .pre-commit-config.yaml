# The static checks of .ci/run, from the environment that it makes.
repos:
  - repo: local
    hooks:
      - { id: ruff, name: ruff check, entry: .venv/bin/ruff check --fix, language: system, types: [python] }
      - { id: format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^src/, pass_filenames: false }
      - { id: imports, name: import layout, entry: .venv/bin/lint-imports, language: system, files: ^src/, pass_filenames: false }
