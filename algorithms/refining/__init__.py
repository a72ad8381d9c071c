"""Operations on finished class maps."""
