import re


def test_all_the_csharp_compiles_and_its_tests_pass(csharp):
    assert re.search(r"^[1-9]\d+ passed, 0 failed$", csharp(), re.MULTILINE)
