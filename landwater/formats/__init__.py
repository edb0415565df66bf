"""Other people's CSVs in; NetCDF and GeoTIFF out."""
