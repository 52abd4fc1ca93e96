"""--explain: shows how the job reads each catalog. It runs in the driver."""
