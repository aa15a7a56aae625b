"""The console's database: SQLite or PostgreSQL, through SQLAlchemy."""
