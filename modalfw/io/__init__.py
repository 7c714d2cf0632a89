"""Files and foreign objects, in to records and geometries."""
