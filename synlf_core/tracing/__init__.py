"""Ray-traced training scenes: solids on a table, with the reflections, refractions and occlusions that PG-LF lacks."""
