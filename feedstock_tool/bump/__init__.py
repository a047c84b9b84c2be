"""The version bot: finds releases, edits recipes, and proposes the result."""
