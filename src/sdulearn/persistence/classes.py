"""Where each class that a model file may name is today.

A file names our estimators by their class names. But skops, which stores a user's estimator whole,
writes the import path that each object's class had then. Both are looked up here, so a class can
move if its row follows. The keys are in users' files, and never change.
"""

import re

CLASSES = {
    "AdversarialSDUClassifier": "sdulearn.models.paper.stochastic:AdversarialSDUClassifier",
    "CategoricalColumn": "sdulearn.tables.features:CategoricalColumn",
    "Choices": "sdulearn.models.spaces:Choices",
    "ConstantReference": "sdulearn.models.references:ConstantReference",
    "DateColumn": "sdulearn.tables.dates:DateColumn",
    "EmbeddedColumn": "sdulearn.tables.embedded:EmbeddedColumn",
    "Encoder": "sdulearn.tables.encoder:Encoder",
    "Forest": "sdulearn.models.pair.forest:Forest",
    "KMeansReference": "sdulearn.models.references:KMeansReference",
    "KernelSGDClassifier": "sdulearn.models.paper.stochastic:KernelSGDClassifier",
    "NumericColumn": "sdulearn.tables.features:NumericColumn",
    "PairBoostingClassifier": "sdulearn.models.pair.boosting_classifier:PairBoostingClassifier",
    "PairClassifier": "sdulearn.models.pair.classifier:PairClassifier",
    "PairSearchCV": "sdulearn.model_selection.search_cv:PairSearchCV",
    "PhraseColumn": "sdulearn.tables.phrases:PhraseColumn",
    "PretrainedModel": "sdulearn.tables.embedding.models:PretrainedModel",
    "QSGClassifier": "sdulearn.models.paper.stochastic:QSGClassifier",
    "Range": "sdulearn.models.spaces:Range",
    "SDUClassifier": "sdulearn.models.paper.sdu:SDUClassifier",
    "SemiBoostClassifier": "sdulearn.models.paper.semiboost:SemiBoostClassifier",
    "SlotSampler": "sdulearn.model_selection.sampler:SlotSampler",
    "SupervisedReference": "sdulearn.models.references:SupervisedReference",
    "SupervisedTreesReference": "sdulearn.models.references:SupervisedTreesReference",
    "TableClassifier": "sdulearn.tables.classifier:TableClassifier",
    "VectorColumn": "sdulearn.tables.features:VectorColumn",
}

# Any of our modules, and then the name of a class. The name of a method may follow.
_OUR_CLASS = re.compile(r"^sdulearn(?:\.[a-z_]\w*)+\.([A-Z]\w*)")


def present_path(stored_path: str) -> str:
    """Today's dotted path of a class that a file names. One that is not in the table stays."""
    return _OUR_CLASS.sub(
        lambda match: CLASSES.get(match[1], match[0]).replace(":", "."), stored_path
    )
