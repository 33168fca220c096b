"""What a run showed: its results case by case, its scorecard, and its comparison with another."""
