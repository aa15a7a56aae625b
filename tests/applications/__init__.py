"""Real applications on loopback, and the everyday work that people do in them.

Each application's module has the same three functions:

    start()              a context manager that runs it in a new folder, and gives its `url`
    first_round(desk)    a day's honest work, much of it about code
    second_round(desk)   another day's, with other content and partly other features

A round can be done again and again on one running application, in either order. `desk.work` does
one through a gateway, and says which actions were refused.
"""
