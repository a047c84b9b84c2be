python_min:
  - "3.12"
