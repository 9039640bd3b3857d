"""One row for each method, kind of feature and tool. A row's module is imported only when it is used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    """Code outside `engine.methods` asks these what a method can do, never which one it is."""

    title: str
    model_path: str  # its Model class in engine.methods
    report_sentence: str  # for the report's methods paragraph
    nouns: tuple[str, ...] = ("components",)  # one for each side of k
    prefixes: tuple[str, ...] = ("PC",)  # likewise, before the number of one
    # A sample's features are a matrix, not a vector of scores. The method then needs pictures, offers the
    # columns distance, and its scatter shows principal coordinates.
    has_matrix_scores: bool = False
    needs_classes: bool = False  # and so is fitted again when they change
    is_nested: bool = True  # the first components do not depend on how many there are
    has_noise_floor: bool = False  # its eigenvalues are those of the features' covariance
    is_always_compared: bool = (
        False  # always run by the comparison and by recognition; the model must be Orthonormal
    )
    scales_vectors: bool = False  # it gives each value of a table's row, or of any vector, unit variance
    variance_note: str = ""  # what its shares of the variance are, if they are no eigenvalues
    default_k_rule: str = ""  # how k is chosen when it is not given, if not by the threshold alone

    @property
    def axis_name(self) -> str:
        return "Axis" if self.has_matrix_scores else "Component"

    @property
    def axes_name(self) -> str:
        return self.nouns[-1].split()[-1]


_K_FROM_EIGENVALUES = "a number between 2 and 20 that was chosen from the eigenvalues of a PCA"

METHODS = {
    "pca": Method(
        "PCA",
        "pca.Pca",
        "Principal component analysis (PCA) was applied to the {values}, with variances divided by N − 1.",
        has_noise_floor=True,
        is_always_compared=True,
    ),
    "2dpca": Method(
        "2DPCA",
        "two_dimensional.TwoDimensional",
        "Two-dimensional PCA (2DPCA) was applied: the centred image matrices were projected on the "
        "eigenvectors of their width-by-width image covariance matrix.",
        ("axes",),
        ("Axis ",),
        has_matrix_scores=True,
        is_always_compared=True,
    ),
    "2d2pca": Method(
        "(2D)²PCA",
        "two_dimensional.TwoDimensional",
        "Two-directional two-dimensional PCA ((2D)²PCA) was applied: the centred image matrices were "
        "projected on the eigenvectors of both their height-by-height and width-by-width image "
        "covariance matrices.",
        ("row axes", "column axes"),
        ("Row ", "Column "),
        has_matrix_scores=True,
        is_always_compared=True,
    ),
    "fisher": Method(
        "Fisherfaces",
        "fisher.Fisher",
        "Regularised linear discriminant analysis (Fisherfaces) was applied to the leading principal "
        "components of the {values}.",
        prefixes=("LD",),
        needs_classes=True,
        scales_vectors=True,
        variance_note="The axes are in the order in which they separate the classes. A share is what one adds to the "
        "reconstructions",
        default_k_rule="all that the classes have",
    ),
    "nmf": Method(
        "NMF",
        "nmf.Nmf",
        "Non-negative matrix factorisation (NMF; scikit-learn's coordinate descent from NNDSVDa) was applied "
        "to the {values}, denoised by PCA and less each one's lowest level.",
        prefixes=("NMF",),
        is_nested=False,
        variance_note="Each share is what a component adds to those before it. Another k gives other components",
        default_k_rule=_K_FROM_EIGENVALUES,
    ),
    "ica": Method(
        "ICA",
        "ica.Ica",
        "Independent component analysis (ICA; scikit-learn's FastICA) was applied to the leading principal "
        "components of the {values}, with the log cosh or the skewness contrast, "
        "whichever gave the lower entropy.",
        prefixes=("IC",),
        is_nested=False,
        variance_note="The components are in the order of their shares. Another k gives other components",
        default_k_rule=_K_FROM_EIGENVALUES,
    ),
}


@dataclass(frozen=True)
class FeatureKind:
    """What a kind of feature needs and offers. Other code asks these fields, and never which kind it has."""

    extractor: str  # This names the kind's Extractor class in engine.features.kinds.
    # If False, each sample's features come straight from the source, so Normalise and Align do not apply.
    uses_prepared_images: bool = True
    needs_objects: bool = False  # The object in each image must be found first.
    needs_weights: bool = False  # The pretrained network must be installed.
    gives_images: bool = False  # A sample's features are an image, and not a vector.
    has_outlines: bool = False  # The values say how much of each pixel is covered, so 0.5 is an outline.


FEATURES = {
    "pixels": FeatureKind("pixels.PixelExtractor", gives_images=True),
    "silhouette": FeatureKind(
        "silhouette.SilhouetteExtractor",
        uses_prepared_images=False,
        needs_objects=True,
        gives_images=True,
        has_outlines=True,
    ),
    "network": FeatureKind("network.NetworkDialog", uses_prepared_images=False, needs_weights=True),
}


@dataclass(frozen=True)
class OptionalOutput:
    """Outputs that an option of `analyze`, or a tick in the Export dialog, adds."""

    title: str  # of its section in the report
    help: str
    always_reported: bool = False
    json_file: str = ""  # the file that holds its tools' findings
    is_printed: bool = False  # whether the command prints its section


OPTIONAL_OUTPUTS = {
    "compare": OptionalOutput("Comparison", "the methods side by side"),
    "findings": OptionalOutput("Findings", "outliers, duplicates and suspect labels", always_reported=True),
    "tests": OptionalOutput(
        "Tests",
        "the noise floor, whether the classes differ, and what the components follow",
        True,
        "tests.json",
        is_printed=True,
    ),
    "map": OptionalOutput("Map", "a t-SNE map of the features at k"),
    "recipes": OptionalOutput(
        "Recipes", "other features and preparations, tried on a sample", is_printed=True
    ),
}
# What `--write` can add.
WRITABLE_SAMPLES = {
    "rebuilt": "the samples rebuilt at k, and so denoised",
    "residual": "what the reconstructions leave",
    "prepared": "the samples as they were analysed",
    "cleaned": "copies of the analysed files, in folders by class",
}

ANALYZE_COMMAND, WINDOW_ONLY = "analyze", ""
# Each module of engine.analysis that has a TOOL, and what writes its outputs: a command or one of the EXTRAS.
TOOLS = {
    "data.grid": ANALYZE_COMMAND,
    "components.eigenimages": ANALYZE_COMMAND,
    "components.variance": ANALYZE_COMMAND,
    "components.scatter": ANALYZE_COMMAND,
    "clustering.dendrogram": ANALYZE_COMMAND,
    "reconstruction": ANALYZE_COMMAND,
    "components.build_up": ANALYZE_COMMAND,
    "components.histogram": ANALYZE_COMMAND,
    "clustering.distance_matrix": ANALYZE_COMMAND,
    "components.principal_axes": ANALYZE_COMMAND,
    "components.biplot": ANALYZE_COMMAND,
    "components.eigenvectors": ANALYZE_COMMAND,
    "data.sample_table": ANALYZE_COMMAND,
    "timeseries.time_courses": ANALYZE_COMMAND,
    "data.outlines": ANALYZE_COMMAND,
    "data.mean_shapes": ANALYZE_COMMAND,
    "clustering.tsne_map": "map",
    "guidance.recipe_comparison": "recipes",
    "compare": "compare",
    "quality.outliers": "findings",
    "quality.duplicates": "findings",
    "quality.label_errors": "findings",
    "statistics.parallel_analysis": "tests",
    "statistics.class_differences": "tests",
    "statistics.associations": "tests",
    "recognition": "evaluate",
    "new_samples": "project",
    "components.one_component": WINDOW_ONLY,
    "components.inverse_map": WINDOW_ONLY,
    "components.score_editor": WINDOW_ONLY,
    "nearest_neighbours": WINDOW_ONLY,
    "clustering.cluster_summaries": WINDOW_ONLY,
    "data.preparation": WINDOW_ONLY,
    "guidance.confounds": WINDOW_ONLY,
    "guidance.overview": WINDOW_ONLY,
}
