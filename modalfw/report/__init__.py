"""Reports as single HTML files that work offline.

`chart` describes a plot, `svg` draws it, and `page` fills a template that extends `templates/base.html`.
`identification` is the report of one result.
"""
