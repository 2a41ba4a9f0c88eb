"""English word classes for sentence splitting. Entries have no final full stop."""


def _parse_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Abbreviations that always have a complement, and therefore end no sentence.
PREFIX_ABBREVIATIONS = _parse_words("mr mrs messrs mme mlle e.g eg i.e ie viz cf vs v")
# Abbreviations that usually precede a name.
TITLES = _parse_words(
    """adm amb assoc asst atty brig capt cdr cllr cmdr col comdr const cpl det dr drs fr ft gen gov govs hon insp lieut
    lt maj mgr ms msgr mt pfc pres prof profs pvt rep reps rev revd rt sen sens sgt spc sr st sta ste supt"""
)
# Abbreviations that usually follow a name or a number, and often end a sentence.
ABBREVIATIONS = _parse_words(
    """abbr acct admin agr al ala approx appt apr ariz assn attn aug ave avg bldg blvd bros ca calif cir co colo conn
    cont corp dec dept dist div eds encl esp esq est exec ext feb fla fri ga govt hr hrs hwy ibid inc incl inst intl jan
    jnr jr jul jun kan ky lb lbs ltd md mfg mich minn misc mo mon mont natl neb nev nov oct okla oz pkwy pp pub rd regs
    resp sep sept seq snr sq stat supp tbsp tel tenn thu thur thurs tsp tue tues univ va vt wis wyo yr yrs"""
)
# These are abbreviations only with a capital letter.
CAPITALIZED_ABBREVIATIONS = _parse_words("ark del fed ill ind la mar mass miss ore pa pat sat sun tex wash wed")
# These are abbreviations only before a number.
NUMBER_PREFIXES = _parse_words(
    """app art arts c ca ch chap cl ed eq eqn eqs ex fig figs max min no nos nr n° nº op p para paras pat pg ph pt ref
    refs reg res rm rs sec secs sect ser tab ver vol vols"""
)
# A single letter after one of these is a label, not an initial.
LABEL_NOUNS = _parse_words(
    """annex appendix block category class exhibit figure grade group hepatitis option part phase plan schedule section
    serie series table type vitamin war"""
)
# These follow "a.m." or "p.m." within a sentence.
TIME_QUALIFIERS = _parse_words(
    """monday tuesday wednesday thursday friday saturday sunday january february march april may june july august
    september october november december jan feb mar apr aug sept oct nov dec eastern central mountain pacific christmas
    et pt ct mt est edt cst cdt mst mdt pst pdt gmt bst utc cet"""
)
PREPOSITIONS = _parse_words(
    """about across after against among around at before between by during for from in into of on onto over since
    through to toward towards under until upon with within without"""
)
# A sentence practically never ends with one of these.
CONNECTIVES = _parse_words("a an the and or but nor than whose its their our your my & because whether")
# A headline rarely ends with one of these.
CONTINUATION_WORDS = (
    CONNECTIVES
    | (PREPOSITIONS - {"over"})
    | _parse_words("as his her that which who when while if is are was were has have had be been said says told")
)
# These have a capital letter only at the start of a sentence or in a title.
FUNCTION_WORDS = PREPOSITIONS | _parse_words(
    """according again all along also although an and another any anyone anyway are as because both but can could
    currently despite did do does don't each earlier even eventually every everyone everything finally furthermore had
    has have he hence her here his hopefully how however if instead is it its just later let many maybe meanwhile
    moreover most much my neither never nevertheless nobody none not nothing now often once only or other others
    otherwise our overall perhaps please several she should so some someone sometimes still such thank thanks that the
    their then there therefore these they this those though thus unfortunately unless unlike very was we were what when
    where whether which while who why would yesterday yet you your"""
)
# With a capital letter after an abbreviation, these start a sentence more often than they continue a name.
SENTENCE_STARTERS = FUNCTION_WORDS | _parse_words(
    """a asked authorities few further i last more next no officials one plus police prosecutors researchers today two
    well yes"""
)
REPORTING_VERBS = _parse_words(
    "added answered asked asks called cried demanded exclaimed replied said says shouted told whispered wrote yelled"
)
SALUTATIONS = _parse_words("Dear Good Greetings Hello Hey Hi")
# These precede or continue the title of a work, or speech without quotation marks.
TITLE_INTRODUCERS = _parse_words(
    """album asked book called entitled film hit like movie named novel play say saying series show single song thought
    titled"""
)
# These function words rarely end a name or a title.
COMMON_OPENERS = _parse_words(
    """after although as because but how however if my our please she thank the their there these they this those we
    what when where while why your"""
)
