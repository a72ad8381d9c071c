"""The Processing provider: layers in, plain inputs to the jobs, styled layers out."""
