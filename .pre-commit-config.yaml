# After `make setup`: pre-commit install
repos:
  - repo: local
    hooks:
      - id: pinwright-check
        name: pinwright check
        entry: .venv/bin/pinwright check
        language: system
        files: ^(context\.yaml|templates/|container/|compliance/)
        pass_filenames: false
      - id: pinwright-lock
        name: pinwright lock --check
        entry: .venv/bin/pinwright lock --check
        language: system
        files: ^(context\.yaml|container/locks/|compliance/base_sboms/)
        pass_filenames: false
