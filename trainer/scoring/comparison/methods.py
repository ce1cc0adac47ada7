"""The methods' names, apart from their code so that a command's help can list them quickly."""

from enum import StrEnum


class MethodName(StrEnum):
    KNN = "knn"
    WKNN = "wknn"
    WKNN_DBM = "wknn-dbm"
    KMEANS_WKNN = "kmeans-wknn"
    SORENSEN_WKNN = "sorensen-wknn"
    CNN_ATTENTION = "cnn-attention"
    CNNLOC = "cnnloc"
    HADNN = "hadnn"
    DEEPMETRICFI = "deepmetricfi"
    HYBRID = "hybrid"
    ENSEMBLE = "ensemble"
    ABLATION_A = "ablation-a"
    ABLATION_B = "ablation-b"
    ABLATION_C = "ablation-c"
    ABLATION_D = "ablation-d"
    ABLATION_E = "ablation-e"
    TARGETED = "targeted"
    DEFAULT = "default"
    LEAKY_SPLIT = "leaky-split"
