"""A whole readout: the log-odds of the first answer over the second, and their probability."""

import numpy as np

from landwater.questions.candidates import two_way
from landwater.readouts.base import Distance, Readout, as_stored


class Margin(Readout):
    request, label = "whole answers", "margin"

    def __init__(self, question):
        super().__init__(question)
        self.columns = {"margin": "number", "mass": "number"}

    def rows(self, replies):
        logp = (np.array([reply.logp for reply in samples]) for samples in replies)
        return [
            {
                "margin": as_stored(np.mean(each[:, 0] - each[:, 1])),
                "mass": as_stored(np.mean(np.exp(each).sum(axis=1))),
            }
            for each in logp
        ]

    def readings(self, table):
        margin = table["margin"].to_numpy()
        return two_way(margin, np.zeros_like(margin)) | {"mass": table["mass"].to_numpy()}

    def distance(self, one, other):
        apart = np.abs(one["margin"].to_numpy() - other["margin"].to_numpy())
        return Distance(apart, np.zeros(len(one)))
