"""Training on a log that no one process holds.

Holders read their shares of the files and keep them on disk, in blocks. Columns, edges, penalties and crosses
are settled on a sample, by the code that trains on a small log. The model is then fitted to every row, from
sums that the holders make over their blocks. There is one holder on this machine, or one on each Dask worker.
"""
