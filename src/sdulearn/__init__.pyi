from . import attacks as attacks
from . import model_selection as model_selection
from .errors import DataWarning as DataWarning
from .errors import InputError as InputError
from .estimators.pair import PairClassifier as PairClassifier
from .estimators.sdu import SDUClassifier as SDUClassifier
from .estimators.semiboost import SemiBoostClassifier as SemiBoostClassifier
from .estimators.stochastic import AdversarialSDUClassifier as AdversarialSDUClassifier
from .estimators.stochastic import KernelSGDClassifier as KernelSGDClassifier
from .estimators.stochastic import QSGClassifier as QSGClassifier
from .estimators.trees import PairBoostingClassifier as PairBoostingClassifier
from .persistence.model_file import load as load
from .persistence.model_file import save as save
from .questions.suggest import suggest_pairs as suggest_pairs
from .tabular.classifier import TableClassifier as TableClassifier

__all__: list[str]
