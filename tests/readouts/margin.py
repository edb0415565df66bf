"""A whole readout: it stores only the log-odds of the first answer over the second."""

import numpy as np

from landwater.questions.candidates import two_way
from landwater.readouts.base import Distance, Readout, as_stored


class Margin(Readout):
    request, label = "whole answers", "margin"

    def __init__(self, question):
        super().__init__(question)
        self.columns = {"margin": "number"}

    def rows(self, replies):
        margins = ([reply.logp[0] - reply.logp[1] for reply in samples] for samples in replies)
        return [{"margin": as_stored(np.mean(samples))} for samples in margins]

    def readings(self, table):
        return two_way(table["margin"].to_numpy(), np.zeros(len(table)))

    def distance(self, one, other):
        apart = np.abs(one["margin"].to_numpy() - other["margin"].to_numpy())
        return Distance(apart, np.zeros(len(one)))
