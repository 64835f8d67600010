from webhook.controllers import derived, servicecidr
from webhook.controllers.plan import Controller
from webhook.model.config import Config

CONTROLLERS = {controller.name: controller for controller in (servicecidr.CONTROLLER, *derived.CONTROLLERS)}


def enabled(config: Config) -> list[Controller]:
    return [controller for name, controller in CONTROLLERS.items() if name in config.controllers]
