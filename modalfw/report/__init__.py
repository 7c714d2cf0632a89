"""Reports as single HTML files that work offline.

`chart` describes a plot, and `drawing` a view of a structure. `page` fills a template that extends
`templates/base.html`, where the browser draws both. `identification` is the report of one result.
"""
