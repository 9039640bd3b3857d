"""Explanations of the technical terms, written for a student. The tooltips and the manual show them."""

TERMS = {
    "Method": "PCA treats each image as one long row of pixels. 2DPCA keeps it a matrix and finds axes along "
    "its width; (2D)²PCA finds axes along its height too. Fisherfaces find the axes that best separate the "
    "classes. NMF finds parts that only add up, and ICA patterns whose scores are independent.",
    "Component": "A direction in which the samples vary. The first carries the most variance, and each later "
    "one the most that is left, at right angles to those before.",
    "Eigenimage": "A component drawn as an image. Any image of the set is the mean plus a weighted sum of "
    "eigenimages.",
    "Score": "How much of a component a sample has: its weight in that sum, and its place along that axis.",
    "Eigenvalue": "The variance of the scores along a component. "
    "Its share is its part of the total variance.",
    "CCR": "Cumulative contribution ratio: the share of the total variance that the first k components carry "
    "together.",
    "k": "How many components are kept for reconstruction and clustering. Moving it refits only NMF and ICA.",
    "Threshold": "The share of the variance to keep. k becomes the fewest components whose CCR reaches it.",
    "Reconstruction": "A sample rebuilt from the mean and its first k scores. The difference is what those "
    "components miss.",
    "RMSE": "Root-mean-square error: the typical difference per pixel, in the source's own units. For 8-bit "
    "images, black is 0 and white is 1.",
    "PSNR": "Peak signal-to-noise ratio: the same error in decibels. The peak is white for 8-bit images, "
    "and the set's range for others. Higher is better; above about 35 dB the loss is hard to see.",
    "Scale": "Divide each column by its standard deviation, so that none leads by its unit alone.",
    "Transpose": "Take a table's columns for the samples, and its rows for the features.",
    "Biplot": "A table's rows at their scores, with an arrow for each column. "
    "Rows that lie far along an arrow are high in that column.",
    "Noise floor": "What the eigenvalues would be if the pixels varied as much as they do, but each on its "
    "own (parallel analysis). Components below it could be chance.",
    "p-value": "How often chance alone gives a result at least this strong. A corrected one allows for the "
    "number of tests. Above 0.05, nothing is claimed; that does not show that there is no effect.",
    "PERMANOVA": "A test of whether classes differ: their labels are shuffled many times, to see how much of "
    "the variance (R²) falls between classes by chance. PERMDISP tests their spread likewise.",
    "Effect": "How closely a component follows a column, from 0 to 1: the correlation |r| for numbers, and "
    "the correlation ratio η for categories.",
    "False alarms": "The share of ordinary new samples that may be flagged. A lower one needs more known "
    "samples.",
    "Dendrogram": "A tree that joins the closest samples first. The height of a join is the distance between "
    "its branches; cutting the tree gives clusters.",
    "Linkage": "How the distance between two clusters is measured. Ward: the growth in variance when they "
    "join. Complete: their farthest pair. Average: the mean over all pairs. Single: their closest pair.",
    "Distance": "Euclidean: the straight line between two samples' features. "
    "Columns: the sum of the straight "
    "lines between matching columns of two feature matrices; Ward linkage is not valid for it.",
    "ARI": "Adjusted Rand index: how well the clusters agree with the classes. 1 is the same groups and 0 is "
    "chance.",
    "Scree plot": "The eigenvalues in order. Where the curve flattens, further components add little.",
    "Between classes": "The share of a component's variance that lies between the class means. Near 100%, "
    "this axis alone separates the classes.",
    "Residual": "How far a sample is from its reconstruction. It is large for what the components cannot "
    "describe.",
    "Hotelling's T²": "How far a sample's scores are from the mean, in standard deviations, squared. It is "
    "large for an extreme mix of ordinary components.",
    "Normalise": "Give every image the same brightness and contrast, so that lighting is not a component.",
    "Align": "Shift every image into register with the set's mean, so that position is not a component.",
    "Features": "What the model sees of an image: its pixels, the silhouette of its object, or the vector "
    "that a pretrained network makes of it. Pixels suit images that line up, and the network any others.",
    "Object": "Find the one object on a plain background, and bring it to the centre, one angle and one "
    "size. Masks and transparency are used where there are any.",
    "Patches": "The network sees an image as 16 × 16 patches. A patch that a PCA of the set's patches "
    "rebuilds badly is like no part of the usual images, as a defect is.",
    "Map": "t-SNE places the samples so that neighbours at k stay neighbours. The distances between groups, "
    "their sizes and the axes mean nothing.",
    "Region": "Only the pixels inside it are analysed.",
    "Recognition": "Each test sample gets the class of its nearest training sample in component space. The "
    "components come from the training samples alone.",
}


def explain(*terms: str) -> str:
    """Return the explanations of these terms, one paragraph each."""
    return "\n\n".join(TERMS[term] for term in terms)
