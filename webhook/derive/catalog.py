from webhook.derive import antrea, cilium, karmada

DERIVATIONS = (antrea.DERIVATION, karmada.DERIVATION, cilium.DERIVATION)
