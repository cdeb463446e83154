"""The public interface. ``__init__.py`` reads this list, and imports each name on first use."""

from .catalogue import list_methods as list_methods
from .catalogue import make_method as make_method
from .catalogue import register as register
from .classifiers.crc import CRC as CRC
from .classifiers.ensemble import RandomSubspace2D as RandomSubspace2D
from .classifiers.neighbors import NearestNeighbor as NearestNeighbor
from .classifiers.svm import LinearSVM as LinearSVM
from .core.atomic import locked as locked
from .core.basis import Basis as Basis
from .core.fit_cache import FitCache as FitCache
from .datasets.dataset import Dataset as Dataset
from .datasets.load import load_dataset as load_dataset
from .datasets.summary import DatasetSummary as DatasetSummary
from .evaluation.clustering import Clustering as Clustering
from .evaluation.compare import compare as compare
from .evaluation.comparison import Comparison as Comparison
from .evaluation.k_means import compare_clustering as compare_clustering
from .evaluation.reconstruction import Reconstruction as Reconstruction
from .evaluation.reconstruction_error import compare_reconstruction as compare_reconstruction
from .evaluation.result_files import load_results as load_results
from .evaluation.result_files import save_results as save_results
from .evaluation.studies import compare_reordered as compare_reordered
from .evaluation.studies import compare_reshaped as compare_reshaped
from .experiments.experiment import Experiment as Experiment
from .methods.cascade import FilterCascade as FilterCascade
from .methods.estimator_checks import check_method as check_method
from .methods.flat import Fisherfaces as Fisherfaces
from .methods.flat import FlatPCA as FlatPCA
from .methods.lda import LDA2D as LDA2D
from .methods.pca import PCA2D as PCA2D
from .methods.projection import Projection2D as Projection2D
from .methods.tensor import MPCA as MPCA
from .papers.reproduce import Reproduction as Reproduction
from .papers.reproduce import paper_image_size as paper_image_size
from .papers.reproduce import reproduce as reproduce
from .persistence.matchers import load_matcher as load_matcher
from .persistence.models import load as load
from .persistence.models import save as save
from .plugin_files import load_plugins as load_plugins
from .recognition.matcher import Matcher as Matcher
from .recognition.metrics import Assessment as Assessment
from .recognition.onnx import export_onnx as export_onnx
from .recognition.recognizer import Recognizer as Recognizer
from .recognition.results import GalleryImage as GalleryImage
from .recognition.results import Identification as Identification
from .recognition.results import Verification as Verification
from .report.charts import plot as plot
from .report.features import write_features as write_features
from .report.folder import OutputFolder as OutputFolder
from .report.inspection import inspect_dataset as inspect_dataset
from .report.method_list import describe_methods as describe_methods
from .report.printing import print_results as print_results
from .report.reports import write_report as write_report

__all__: list[str]
__version__: str
