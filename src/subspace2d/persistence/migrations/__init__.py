"""What brings the files of earlier releases to the present format. No other code knows them."""
