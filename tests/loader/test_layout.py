from colike.graph.records import Event
from tests.loader.loaded import loaded


def test_the_three_headerless_files_of_a_how_to_site(write):
    result = loaded(
        write("1,7\n2,7\n2,8\n", "likes.dat"),
        write("1,Emma\n3,Noah Li\n", "users.dat"),
        write('7,"Brine, then roast",chicken\n9,Knots,boats\n', "tutorials.dat"),
    )
    assert result.events == [Event("1", "7"), Event("2", "7"), Event("2", "8")]
    assert result.users == [{"id": "1", "name": "Emma"}, {"id": "3", "name": "Noah Li"}]
    assert result.items[0] == {"id": "7", "title": "Brine, then roast", "categories": ["chicken"]}
    load = result.load
    assert (load.events, load.pairs, load.users, load.items, load.catalogue) == (3, 3, 3, 3, {"7", "9"})
