- id: pinwright-check
  name: pinwright check
  entry: pinwright check
  language: python
  files: (^|/)(context\.yaml|templates/|container/|compliance/)
  pass_filenames: false
- id: pinwright-lock
  name: pinwright lock --check
  entry: pinwright lock --check
  language: python
  files: (^|/)(context\.yaml|container/locks/|compliance/base_sboms/)
  pass_filenames: false
