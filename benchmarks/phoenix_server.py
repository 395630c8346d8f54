"""The `phoenix` command without its gRPC receiver, which has no switch and always listens on every interface."""

from contextlib import nullcontext

from phoenix.server import app, main

if __name__ == "__main__":
    app.GrpcServer = lambda *arguments, **options: nullcontext()
    main.main()
