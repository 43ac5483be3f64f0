from tests.references import hyperts


class Reference(hyperts.Reference):
    def pupils(self):
        return self.members
