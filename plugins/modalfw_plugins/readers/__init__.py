"""Readers: files to records, by suffix."""

from modalfw import hookimpl

_SUFFIXES = {
    "npz:NpzReader": (".npz",),
    "npy:NpyReader": (".npy",),
    "delimited:DelimitedReader": (".csv", ".tsv", ".txt", ".asc", ".dat"),
    "workbook:WorkbookReader": (".xlsx", ".xlsm"),
    "wav:WavReader": (".wav",),
    "parquet:ParquetReader": (".parquet", ".pq"),
    "mat:MatReader": (".mat",),
    "hdf5:Hdf5Reader": (".h5", ".hdf5", ".hdf"),
    "uff:UffReader": (".uff", ".unv", ".uf", ".bunv"),
    "tdms:TdmsReader": (".tdms",),
    "lvm:LvmReader": (".lvm",),
    "miniseed:MiniseedReader": (".mseed", ".mseed2", ".mseed3", ".miniseed", ".ms", ".msd"),
}


@hookimpl
def modalfw_readers() -> dict[str, str]:
    return {suffix: f"{__name__}.{reader}" for reader, suffixes in _SUFFIXES.items() for suffix in suffixes}
