"""The design of a study: covariates, time, survival and several responses.

Each comes down to the same three things, which every selector takes: responses freed of the
covariates, units to shuffle within blocks, and features freed of the covariates too.
"""
