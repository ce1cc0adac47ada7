from stream_app.ports import free_port


def test_a_free_port_is_never_given_twice():
    assert len({free_port(0, "a test") for _ in range(1000)}) == 1000
