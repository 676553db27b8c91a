from . import attacks as attacks
from . import model_selection as model_selection
from .asking.accuracy_check import AccuracyCheck as AccuracyCheck
from .asking.suggest import suggest_pairs as suggest_pairs
from .core.errors import DataWarning as DataWarning
from .core.errors import InputError as InputError
from .models.pair.boosting_classifier import PairBoostingClassifier as PairBoostingClassifier
from .models.pair.classifier import PairClassifier as PairClassifier
from .models.pair_loss import pair_loss as pair_loss
from .models.paper.sdu import SDUClassifier as SDUClassifier
from .models.paper.semiboost import SemiBoostClassifier as SemiBoostClassifier
from .models.paper.stochastic import AdversarialSDUClassifier as AdversarialSDUClassifier
from .models.paper.stochastic import KernelSGDClassifier as KernelSGDClassifier
from .models.paper.stochastic import QSGClassifier as QSGClassifier
from .persistence.model_file import load as load
from .persistence.model_file import save as save
from .tables.classifier import TableClassifier as TableClassifier

__all__: list[str]
