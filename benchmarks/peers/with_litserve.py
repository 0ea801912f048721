import sys

import litserve

from models import Models


class Api(litserve.LitAPI):
    def setup(self, device):
        self.score = getattr(Models(), self.api_path[1:])

    def predict(self, request):
        return {"probabilities": self.score(request["instances"])}


if __name__ == "__main__":
    server = litserve.LitServer(
        [Api(api_path="/dense"), Api(api_path="/named")], accelerator="cpu", timeout=False
    )
    server.run(host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", generate_client_file=False)
