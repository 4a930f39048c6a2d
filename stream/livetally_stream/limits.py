"""The service's fixed limits. docs/reference/limits.md lists them, with the library's."""

BODY_BYTES = 32 * 2**20
RECORDS_A_BODY = 1_000_000
UPLOAD_BYTES = 2**30  # also once it is unpacked
SETTINGS_BYTES = 900_000  # so that they fit in a Kafka message
MESSAGE_BYTES = 16 * 2**20
RECORDS_A_MESSAGE = 100_000  # a message is committed whole, and Redis serves no one meanwhile
ANSWERS_AN_ITEM = 50_000
RECORDS_AN_EXACT_EXPORT = 10_000_000
ANSWERS_FOR_A_JOB = 10_000_000  # that measures agreement, or previews a ban
PAGE_BYTES = 2 * 2**20  # of rows as JSON, after which a page ends
READS_AT_ONCE = 4  # on one replica, like the next three
JOBS_AT_ONCE = 2
DOWNLOADS_AT_ONCE = 16
DOWNLOADS_OF_A_PROJECT = 4
FAULTS_LISTED = 100_000
PARTITIONS = 1024
WORKING_SET = 2000
PLAYER_BODY_BYTES = 2**20
ITEMS_A_ROUND = 100  # that a player asks for, or answers, at once
PLAYERS_SINCE_A_DATE = 250_000
WEBHOOKS = 10
UNDELIVERED_EVENTS = 1_000_000
AUDITED_ITEMS = 100_000  # that a draw may ask for
