"""One object in each picture: `outline` finds it, `posing` settles its angle, `specimens` does the set."""
