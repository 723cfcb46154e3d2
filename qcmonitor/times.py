"""Times and durations are stored and computed as whole microseconds; times count from 1970 in UTC."""

from datetime import UTC, datetime, timedelta

DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(microseconds))


def microseconds(given: datetime | timedelta) -> int:
    return (given if isinstance(given, timedelta) else given - _EPOCH) // timedelta(microseconds=1)
