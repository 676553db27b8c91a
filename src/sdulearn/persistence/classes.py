"""Where each class that a model file may name is today.

A file names our estimators by their class names. But skops, which stores a user's estimator whole,
writes the import path that each object's class had then. Both are looked up here, so a class can
move if its row follows. The keys are in users' files, and never change.
"""

import re

CLASSES = {
    "AdversarialSDUClassifier": "sdulearn.estimators.stochastic:AdversarialSDUClassifier",
    "CategoricalColumn": "sdulearn.tabular.features:CategoricalColumn",
    "Choices": "sdulearn.methods.spaces:Choices",
    "ConstantReference": "sdulearn.estimators.references:ConstantReference",
    "DateColumn": "sdulearn.tabular.dates:DateColumn",
    "EmbeddedColumn": "sdulearn.tabular.embedded:EmbeddedColumn",
    "Encoder": "sdulearn.tabular.encoder:Encoder",
    "Forest": "sdulearn.models.pair.forest:Forest",
    "KMeansReference": "sdulearn.estimators.references:KMeansReference",
    "KernelSGDClassifier": "sdulearn.estimators.stochastic:KernelSGDClassifier",
    "NumericColumn": "sdulearn.tabular.features:NumericColumn",
    "PairBoostingClassifier": "sdulearn.estimators.trees:PairBoostingClassifier",
    "PairClassifier": "sdulearn.estimators.pair:PairClassifier",
    "PairSearchCV": "sdulearn.model_selection.search_cv:PairSearchCV",
    "PretrainedModel": "sdulearn.embedding.models:PretrainedModel",
    "QSGClassifier": "sdulearn.estimators.stochastic:QSGClassifier",
    "Range": "sdulearn.methods.spaces:Range",
    "SDUClassifier": "sdulearn.estimators.sdu:SDUClassifier",
    "SemiBoostClassifier": "sdulearn.estimators.semiboost:SemiBoostClassifier",
    "SlotSampler": "sdulearn.model_selection.sampler:SlotSampler",
    "SupervisedReference": "sdulearn.estimators.references:SupervisedReference",
    "SupervisedTreesReference": "sdulearn.estimators.trees:SupervisedTreesReference",
    "TableClassifier": "sdulearn.tabular.classifier:TableClassifier",
    "VectorColumn": "sdulearn.tabular.features:VectorColumn",
}

# Any of our modules, and then the name of a class. The name of a method may follow.
_OUR_CLASS = re.compile(r"^sdulearn(?:\.[a-z_]\w*)+\.([A-Z]\w*)")


def present_path(stored_path: str) -> str:
    """Today's dotted path of a class that a file names. One that is not in the table stays."""
    return _OUR_CLASS.sub(
        lambda match: CLASSES.get(match[1], match[0]).replace(":", "."), stored_path
    )
