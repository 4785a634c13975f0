"""Titles that many different pieces have, such as "Prelude" and "Track 01"."""

import re
from collections.abc import Sequence

_FORMS = """intro introduction outro interlude skit segue reprise untitled track instrumental improvisation prelude
    prélude preludio prologue epilogue overture ouverture finale coda theme title titles credits aria recitative chorale
    fugue toccata nocturne etude étude waltz mazurka impromptu intermezzo scherzo minuet menuet menuetto rondo allemande
    courante sarabande gavotte bourrée gigue variation sonata movement part pt allegro allegretto andante andantino
    adagio largo larghetto lento moderato presto vivace"""
_BESIDE_FORMS = "main end opening unknown audio hidden bonus molto assai con brio ma non troppo no in major minor and"
_FORM_WORDS = frozenset(_FORMS.split())
_BESIDE_FORM = re.compile(rf"{'|'.join(_BESIDE_FORMS.split())}|[a-g]#?|flat|sharp|#?\d+|[ivx]+")


def is_form(words: Sequence[str]) -> bool:
    """Whether a title's words, in lower case, are nothing but the name of a form or a tempo, a key and a number."""
    return not _FORM_WORDS.isdisjoint(words) and all(map(_BESIDE_FORM.fullmatch, set(words) - _FORM_WORDS))
