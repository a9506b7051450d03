"""Studies with covariates, survival, several responses and time.

Each returns X, y, the true features, and the further arguments of `fit`.
"""

import numpy as np
import pandas as pd
from scipy import signal, sparse, special

from .designs import leading
from .real_data import read

CONFOUNDINGS = ("linear", "curved", "product", "variance", "binary", "batch")


def confounded(rng, kind, n_true=5):
    """Covariates drive y and 100 of 300 features."""
    X, noise = rng.standard_normal((200, 300)), rng.standard_normal(200)
    z = pd.DataFrame(rng.standard_normal((200, 3)), columns=list("abc"))
    effect, driven = 0.45 * X[:, :n_true].sum(axis=1), X[:, n_true : n_true + 100]
    a, b = z.a.to_numpy(), z.b.to_numpy()
    if kind == "batch":
        batch = rng.integers(8, size=200)
        spread = rng.lognormal(0, 0.5, 8)[batch]
        driven[:] = rng.normal(size=(8, 100))[batch] + spread[:, None] * driven
        y = rng.normal(0, 1.5, 8)[batch] + spread * noise + effect
        z["batch"] = pd.Categorical(batch)
    else:
        drifts = {"linear": a, "curved": a * a, "product": a * b}
        driven += drifts.get(kind, 1.5 * a)[:, None]
        means = {
            "linear": 2 * a + b,
            "curved": 1.5 * a * a + 2 * np.sin(2 * b),
            "product": 1.5 * a * b,
        }
        y = means.get(kind, 0) + effect + noise * (np.exp(a / 1.5) if kind == "variance" else 1)
        if kind == "binary":
            y = rng.random(200) < special.expit(2 * a + 2.2 * effect)
    return *leading(X, y, n_true), {"covariates": z}


def confounded_types(rng, kind):
    """A covariate drives y and half of the features, which are not normal. One is true."""
    z, is_driven = rng.standard_normal(300), np.arange(200) >= 100
    drift = np.outer(z, is_driven)
    if kind == "genotypes":
        X = rng.binomial(2, special.expit(rng.normal(-1, 0.7, 200) + drift)).astype(np.int8)
        x = X[:, 0]
    elif kind == "counts":
        X = sparse.csr_array(rng.poisson(np.exp(rng.normal(-2, 0.7, 200) + drift)))
        x = X[:, [0]].toarray()[:, 0]
    else:
        codes = np.digitize(drift + rng.standard_normal((300, 200)), [-1, -0.3, 0.3, 1])
        X, x = pd.DataFrame(codes[:, 80:120], dtype="category"), codes[:, 80] % 2
    y = 2 * z + 0.5 * (x - x.mean()) / max(x.std(), 0.1) + rng.standard_normal(300)
    return *leading(X, y, 1), {"covariates": z}


def confounded_u_shape(rng):
    X, y, _, fit_params = confounded(rng, "linear", n_true=0)
    return *leading(X[:, ::-1], y + 1.2 * abs(X[:, -1]), 1), fit_params


def as_survival(events, times):
    return np.rec.fromarrays([np.asarray(events, bool), times], names=["event", "time"])


def survival(rng, effect=1.0, censoring_effect=0.0):
    """Six linear, two U-shaped and two threshold effects. Columns 10 to 29 may drive censoring."""
    X, cohort = rng.standard_normal((300, 1000)), rng.standard_normal(300)
    X[:, 10:30] += 2 * cohort[:, None]
    terms = np.hstack([X[:, :6], abs(X[:, 6:8]), X[:, 8:10] > 0.5])
    risk = terms @ [*np.linspace(0.3, 0.7, 6), 0.9, 0.9, 1.1, 1.1]
    death = rng.exponential(np.exp(-effect * (risk - risk.mean())))
    loss = rng.exponential(1.5 * np.exp(-censoring_effect * cohort))
    return *leading(X, as_survival(death <= loss, np.minimum(death, loss)), 10 * (effect != 0)), {}


def several_responses(rng):
    """Numbers in very different units, and classes. Each has true features of its own."""
    X = rng.standard_normal((150, 300))
    y = {
        "tiny": 1e-6 * rng.normal(0.5 * X[:, :2].sum(axis=1)),
        "huge": 1e6 * rng.normal(0.5 * X[:, 2:4].sum(axis=1)),
        "class": np.array(["a", "b", "c"])[np.digitize(rng.normal(X[:, 4]), [-0.5, 0.5])],
        "noise": rng.standard_t(3, 150),
    }
    return *leading(X, pd.DataFrame(y), 5), {}


def time_series(rng, kind, n_true=0):
    """20 series of 300 steps. y is another, plus the first `n_true` of them."""
    steps = rng.standard_normal((500, 21))
    memory = {"autoregressive": 0.9, "walks": 1.0, "trend": 0.3}[kind]
    series = signal.lfilter([1], [1, -memory], steps, axis=0)[200:]
    if kind == "trend":
        series += np.linspace(0, 6, 300)[:, None]
    X = series[:, :20]
    return *leading(X, series[:, 20] + 0.5 * X[:, :n_true].sum(axis=1), n_true), {}


def lymphoma(folder):
    """Return the genes, survival and cohort of the study of Lenz et al."""
    table = read(folder, "dlbcl_lenz")
    return table.iloc[:, 3:], as_survival(table.event, table.time), table.cohort


def _shuffled_within(rng, labels):
    return pd.Series(np.arange(len(labels))).groupby(np.asarray(labels)).transform(rng.permutation)


def lymphoma_shuffled(rng, folder):
    X, y, cohort = lymphoma(folder)
    return *leading(X.to_numpy(), y[_shuffled_within(rng, cohort)], 0), {"covariates": cohort}


def microbiome_shuffled(rng, folder):
    """HMP2's species, with the diagnoses shuffled between the people of each site."""
    table = read(folder, "hmp2_ibd")
    people = table.drop_duplicates("participant_id").set_index("participant_id")
    people["diagnosis"] = people.diagnosis.to_numpy()[_shuffled_within(rng, people.site_name)]
    fit_params = {
        "groups": table.participant_id,
        "covariates": table[["site_name", "age", "antibiotics"]],
    }
    return *leading(table.iloc[:, -151:], table.participant_id.map(people.diagnosis), 0), fit_params
