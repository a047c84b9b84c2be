"""The kinds of cause. Each module has `causes`, which reads a case, and `remedies`, best first."""
