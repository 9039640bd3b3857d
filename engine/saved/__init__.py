"""Write saved analyses (`writing.save`), and open them or any other source (`opening.open_source`)."""
