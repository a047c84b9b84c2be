"""The steps of which a remedy consists. Each gives a draft of the feedstock, and states what may differ."""
