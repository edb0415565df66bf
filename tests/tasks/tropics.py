"""A whole task: is a place in the tropics?"""

import numpy as np

from landwater.questions.question import Question
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.metrics import Metric, percent
from landwater.scoring.task import Task
from landwater.store.record import TruthUsed
from landwater.store.variables import Variable
from landwater.truth.choose import Truth

YES_NO = Scale.of_kinds("", {"No": "#ffffff", "Yes": "#b84a00"})


class Tropics(Task):
    column = "answer"
    metrics = (
        Metric("accuracy", "Accuracy", percent, "The share that is correct.", weighted=True),
    )

    def question(self, phrasing, readout):
        classes = {"answers": {"No": "No", "Yes": "Yes"}}
        message = "Is {lat}, {lon} in the tropics?"
        return Question(name="plain", task=self.name, message=message, classes=classes)

    def open_truth(self, spec):
        return Truth(TruthUsed(source="builtin", name="the tropics"), reader=23.44)

    def join(self, truth, answers, options):
        return {"tropical": np.abs(answers["lat"]) < truth.reader}

    def statistics(self, run):
        right = (run["answer"] == "Yes") == run["tropical"]
        return {"accuracy": run.tiles.mean(right, run.weights)}

    def layers(self, run):
        said, true = run["answer"] == "Yes", run["tropical"]
        shown = {"map": said, "truth": true, "errors": said != true}
        return {key: Layer(key, values, YES_NO, plotted=True) for key, values in shown.items()}

    def variables(self, answers):
        return {"tropical": Variable.of(answers["answer"] == "Yes", "said to be tropical", "1")}
