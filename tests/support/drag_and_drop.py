"""Plays a file manager's part in the XDND protocol."""

import ctypes as c

CLIENT_MESSAGE, SELECTION_REQUEST, SELECTION_NOTIFY = 33, 30, 31
HEAD = [("type", c.c_int), ("serial", c.c_ulong), ("sent", c.c_int), ("display", c.c_void_p)]


def event_type(*fields):
    return type("Event", (c.Structure,), {"_fields_": [*HEAD, *fields, ("padding", c.c_long * 24)]})


def words(*names):
    return [(name, c.c_ulong) for name in names]


Message = event_type(*words("window", "kind"), ("format", c.c_int), ("data", c.c_long * 5))
Request = event_type(*words("owner", "requestor", "selection", "target", "property", "time"))
Reply = event_type(*words("requestor", "selection", "target", "property", "time"))


def drop_files(display_name, window, paths):
    x = c.CDLL("libX11.so.6")
    x.XOpenDisplay.restype = c.c_void_p
    display = c.c_void_p(x.XOpenDisplay(display_name.encode()))

    def atom(name):
        return x.XInternAtom(display, name.encode(), 0)

    def send(kind, *data):
        message = Message(type=CLIENT_MESSAGE, window=window, kind=atom(kind), format=32, data=(source, *data))
        x.XSendEvent(display, window, 0, 0, c.byref(message))

    source = x.XCreateSimpleWindow(display, x.XDefaultRootWindow(display), 0, 0, 1, 1, 0, 0, 0)
    x.XSetSelectionOwner(display, atom("XdndSelection"), source, 0)
    send("XdndEnter", 5 << 24, atom("text/uri-list"))
    send("XdndDrop", 0, 0)
    request = Request()
    while request.type != SELECTION_REQUEST:
        x.XNextEvent(display, c.byref(request))
    uris = "".join(path.as_uri() + "\r\n" for path in paths).encode()
    x.XChangeProperty(display, window, c.c_ulong(request.property), c.c_ulong(request.target), 8, 0, uris, len(uris))
    reply = Reply(
        SELECTION_NOTIFY,
        requestor=window,
        selection=request.selection,
        target=request.target,
        property=request.property,
    )
    x.XSendEvent(display, window, 0, 0, c.byref(reply))
    finished = Message()
    while finished.kind != atom("XdndFinished"):
        x.XNextEvent(display, c.byref(finished))
    x.XCloseDisplay(display)
