from skipwise.schemas.keywords import FilterKeywords, QueryKeywords, SettingsKeywords
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Filters, Query


def test_an_editor_is_told_every_keyword_and_no_other():
    assert SettingsKeywords.__optional_keys__ == {*Settings().by_name()}
    assert QueryKeywords.__optional_keys__ == {*Query.__struct_fields__}
    assert FilterKeywords.__optional_keys__ == {*Filters.__struct_fields__} - {"count"}
