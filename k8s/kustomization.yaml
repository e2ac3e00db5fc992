# Three joinbus nodes. docs/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - secret.yaml
  - services.yaml
  - statefulset.yaml
  - disruptionbudget.yaml
  - networkpolicy.yaml

# Once the Secret joinbus-tls exists, this encrypts clients and routes:
# components: [tls]

images:
  - name: joinbus
    newName: joinbus # your registry's name for the image
    newTag: dev

labels:
  - pairs:
      app.kubernetes.io/name: joinbus
    includeSelectors: true
