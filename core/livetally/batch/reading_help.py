"""What each option for reading a file means. The commands' help and the API's both show it.

No help text mentions another option by name, since the spelling differs: `--item-column` on the
command line is `item_column` in Python.
"""

READING_HELP = {
    "item_column": "The column that holds the item's id. If several columns make up the id, name "
    "each of them.",
    "annotator_column": "The column that holds the annotator's id. An empty name gives each row "
    "an annotator of its own.",
    "value_column": "The column that holds the answer.",
    "time_column": "The column that holds the time of the answer.",
    "left_column": "For comparisons, the column that holds the left competitor.",
    "right_column": "For comparisons, the column that holds the right competitor.",
    "question_column": "The column that says which question each row answers. An empty name "
    "treats all rows as one question.",
    "context_column": "For comparisons, a column that says what the pair was compared on, such as "
    "a prompt. An empty name means that there is no context.",
    "style": "For comparisons, a style to correct the scores for, such as length. It is read from "
    "the columns `left_NAME` and `right_NAME`.",
    "ignore_column": "A column to leave unread.",
    "keep_column": "In a table with a column for each annotator, a column to read as answers "
    "although it does not look like answers.",
    "wide": "Read a table that has a row for each item and a column for each annotator.",
    "raters_in_rows": "Read a table that has a row for each annotator and a column for each item.",
    "counts": "Read a table that has a column for each class, whose cells count the votes.",
    "no_header": "Read the first row as data. The columns are then named 1, 2, 3 and so on.",
    "answered_by": "The annotator who gave all the answers, for a file that names no annotator.",
    "missing": "A cell's text that means no answer, such as `NA`.",
    "keep_empty": "Count a run of empty answers at the end of an annotator's file. By default, a "
    "long run is taken for items that the annotator never reached.",
    "box_format": "What a box's four numbers are: two corners (`xyxy`), a corner and the size "
    "(`xywh`), or the centre and the size (`cxcywh`). By default, they are two corners.",
    "separator": "The character between cells, or the word `tab`. By default, it is detected.",
    "unquoted": "Treat quotation marks in a CSV file as ordinary text.",
    "encoding": "The encoding of a text file, such as `cp1251`. By default, it is detected.",
    "sheet": "The sheet of a workbook to read, or `all` to read every sheet.",
    "decimal": "The decimal mark in numbers. By default, the file's other numbers decide it.",
    "date_order": "The order of day, month and year in dates such as 1/2/26. By default, the "
    "file's other dates decide it.",
    "question": "The question to read, from a file that has several.",
    "label": "Keep only the drawn marks that have this label.",
    "anonymous": "How to treat a Zooniverse export's anonymous volunteers: as one annotator for "
    "each IP `address`, as one for `each` classification, or `drop` their answers.",
    "workflow_version": "Keep only these versions of a Zooniverse workflow, such as `81.67`, `81` "
    "or `51-83`.",
    "accepted_as_gold": "Also take the answers that a reviewer accepted as gold.",
    "point_radius": "The radius, in pixels, of the circle that a drawn point becomes in a box or "
    "a mask.",
    "point": "The label of a keypoint. Give one for each keypoint, in order.",
}
