"""How results reach their files without harming any other. `staging.py` joins these parts."""
